apiVersion: v2
name: faas-federated
description: One OpenFaaS endpoint in front of many OpenFaaS installations
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [openfaas, federation, multi-cluster]
