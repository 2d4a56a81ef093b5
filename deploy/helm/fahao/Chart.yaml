apiVersion: v2
name: fahao
description: Unique IDs that no crash, clock or failover can repeat
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
