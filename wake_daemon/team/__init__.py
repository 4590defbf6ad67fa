"""Running the services together: the systemd units and the demo."""
