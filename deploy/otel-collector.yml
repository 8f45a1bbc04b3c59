# Sends mast-monitor a copy of the traces that an OpenTelemetry Collector already receives.
# Pass it after your own configuration, which it extends and which must define the `otlp` receiver:
#   otelcol --config config.yml --config otel-collector.yml
# Before version 0.144, write the exporter's name without its underscore.
processors:
  # Pipelines of their own, with no sampling and a short batch: a loop shows only if all its spans arrive, and soon.
  batch/mast:
    timeout: 200ms
    send_batch_size: 256
    send_batch_max_size: 256

exporters:
  otlp_http/mast:
    endpoint: ${env:MAST_ENDPOINT}
    headers:
      Authorization: Bearer ${env:MAST_INGEST_TOKEN}

service:
  pipelines:
    traces/mast:
      receivers: [otlp]
      processors: [batch/mast]
      exporters: [otlp_http/mast]
    # Only needed for instrumentations that send GenAI content as log records.
    logs/mast:
      receivers: [otlp]
      processors: [batch/mast]
      exporters: [otlp_http/mast]
