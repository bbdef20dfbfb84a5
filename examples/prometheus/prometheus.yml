global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: apus
    metrics_path: /_apus/metrics
    authorization:
      # Holds the value of metrics.token.
      credentials_file: apus-token
    static_configs:
      # Every proxy and storage node, each at its own address and not through a load balancer.
      - targets: ["127.0.0.1:8080"]
