"""Running the services together: `up`, the systemd units and the demo."""
