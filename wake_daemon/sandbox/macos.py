"""A policy as a profile for macOS's `sandbox-exec`. No test has run it; the probe guards it.

In a profile the last rule that matches wins. There are no mounts, so a guarded path needs no
placeholder, and a host's own folders cannot be swapped for empty ones: they are the user's, with
their settings guarded.
"""

import json
from pathlib import Path

from wake_daemon.sandbox.policy import SandboxPolicy, real

# Names, users, time zones, logging, and the checking of certificates. The keychain, the pasteboard
# and the services that start programs are not among them.
_SERVICES = (
    "com.apple.SystemConfiguration.DNSConfiguration",
    "com.apple.SystemConfiguration.configd",
    "com.apple.bsd.dirhelper",
    "com.apple.logd",
    "com.apple.networkd",
    "com.apple.ocspd",
    "com.apple.system.logger",
    "com.apple.system.notification_center",
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
    "com.apple.trustd.agent",
)
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty system-socket)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl
    (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
    (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl
    (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+"))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
"""


def temporary_folder(policy: SandboxPolicy) -> Path:
    return policy.own_folder / "tmp"


def profile(policy: SandboxPolicy) -> str:
    shared = {Path.home(), Path("/tmp"), Path("/var/tmp")}  # these would be the user's own
    host_files = [
        *(each for each in policy.scratch if each not in shared),
        *(inside for inside, outside in policy.mirrored if inside == outside),
    ]
    writable = [real(each) for each in (*policy.writable, *host_files, temporary_folder(policy))]
    copied = [inside for inside, outside in policy.mirrored if inside != outside]
    rules = [(real(each), "allow file-read*") for each in (*policy.readable, *copied)]
    rules += [(each, "allow file-read* file-write*") for each in writable]
    rules += [
        (real(each), "deny file-read-data file-read-xattr file-write*") for each in policy.hidden
    ]
    guarded = {
        form for each in policy.guarded for form in (real(each.parent) / each.name, real(each))
    }
    guarded -= set(writable)
    rules += [(each, "deny file-write*") for each in sorted(guarded)]
    rules.sort(key=lambda rule: len(rule[0].parts))
    lines = [f"(allow mach-lookup (global-name {_quoted(each)}))" for each in _SERVICES]
    lines += [f"({action} (subpath {_quoted(path)}))" for path, action in rules]
    # Renaming a folder above a guarded path would take the path away from its rule.
    above = sorted({folder for each in guarded for folder in each.parents})
    lines += [f"(deny file-write-unlink (literal {_quoted(each)}))" for each in above]
    sockets = _quoted(real(temporary_folder(policy)))
    lines.append(f"(allow network-bind network-inbound network-outbound (subpath {sockets}))")
    return _BASE + "".join(f"{line}\n" for line in lines)


def _quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)
