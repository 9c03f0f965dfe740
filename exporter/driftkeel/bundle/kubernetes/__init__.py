"""For a cluster that runs the Prometheus Operator, as kube-prometheus-stack sets it up."""
