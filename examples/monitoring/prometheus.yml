global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # One job for each destination cluster, with all its engines. The rules and
  # the dashboard expect a job's name to begin with kafka-mirror.
  - job_name: kafka-mirror
    static_configs:
      - targets: ["127.0.0.1:7979"]
    # For engines with TLS and --read-token-file:
    # scheme: https
    # authorization: { credentials_file: /etc/prometheus/kafka-mirror-token }
