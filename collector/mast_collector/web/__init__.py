"""Everything that answers on a port: OTLP, access, the API and the pages."""
