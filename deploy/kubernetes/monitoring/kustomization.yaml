# Needs the Prometheus Operator. Without it, take ../monitoring out of the resources.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service-monitor.yaml, ../../../dashboards/kubernetes]
labels:
  # kube-prometheus-stack reads only what bears the name of its Helm release.
  - pairs: { release: kube-prometheus-stack }
