"""The clouds through which several hosts can reach a model, and where their sign-ins are kept."""

from collections.abc import Mapping
from pathlib import Path

from wake_daemon.agents.vendors.base import OutsideSignIn
from wake_daemon.agents.vendors.user_settings import folder_in, paths_in

AWS_VARIABLES = ("AWS_*",)
GOOGLE_VARIABLES = ("GOOGLE_*", "GCLOUD_PROJECT", "CLOUDSDK_CONFIG", "CLOUD_ML_REGION", "VERTEX_*")


def aws_sign_in(variables: Mapping[str, str]) -> list[OutsideSignIn]:
    if variables.get("AWS_ACCESS_KEY_ID") or variables.get("AWS_BEARER_TOKEN_BEDROCK"):
        return []
    named = paths_in(variables, "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE")
    return files_for("AWS", named or [Path.home() / ".aws"])


def google_sign_in(variables: Mapping[str, str]) -> list[OutsideSignIn]:
    gcloud = folder_in(variables, "CLOUDSDK_CONFIG", ".config/gcloud")
    named = paths_in(variables, "GOOGLE_APPLICATION_CREDENTIALS")
    return files_for("Google Cloud", named or [gcloud / "application_default_credentials.json"])


def files_for(what: str, paths: list[Path]) -> list[OutsideSignIn]:
    """A file that is missing is not what signs the user in: a cloud's own machines need none."""
    return [
        OutsideSignIn(f"{path}, for {what}", f"Add {path} to the seat's `readable`", path)
        for path in paths
        if path.exists()
    ]
