# Generated from config/ by `make generate`.
apiVersion: v2
name: kueue-appwrapper
description: Queue any Kubernetes workload in Kueue, as one unit
version: 0.3.0
appVersion: 0.3.0
kubeVersion: '>=1.30.0-0'
