# Example Prometheus rules, for a scrape job named wake-daemon.
groups:
  - name: wake-daemon
    rules:
      - alert: WakeDaemonDown
        expr: up{job="wake-daemon"} == 0 or wake_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No seat is being woken. Run `wake-daemon doctor`.
      - alert: WakeRouteBroken
        expr: wake_routes{state=~"degraded|invalid|gone"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} routes are {{ $labels.state }}. `wake-daemon doctor` names the seats."
      - alert: WakeSeatBusyForLong
        expr: wake_routes{state="busy"} > 0
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: Some seat has been busy for 45 minutes, and mail stops waking after 60.
      - alert: WakeSeatStuck
        expr: wake_routes{state="stuck"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} seats do not read their mail. `wake-daemon doctor` names them."
      - alert: WakeSeatThrottled
        expr: wake_routes{state="throttled"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} seats have used up their wakes for the hour."
      - alert: WakeTaskStalled
        expr: wake_stalled_tasks > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} tasks have stalled. `wake-daemon doctor` names them."
      - alert: WakeLoopCut
        expr: increase(wake_alerts_total{kind="loop"}[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: Two seats kept waking each other, and the loop was cut.
      - alert: WakeLogLagging
        expr: wake_log_lag_rows > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The daemon is {{ $value }} rows behind the graph.
