# Scrapes one controller on this machine. List every controller: each counts only its own work.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tenure
    static_configs:
      - targets: ["127.0.0.1:7420"]
    # With tokens and TLS (`tenure token create --role read-only`):
    # scheme: https
    # authorization: {credentials_file: /etc/prometheus/tenure.token}
    # tls_config: {ca_file: /etc/prometheus/tenure-ca.pem}
