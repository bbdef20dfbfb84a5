apiVersion: v2
name: apus
description: An object store with the APIs of S3 and OpenStack Swift
type: application
version: 0.1.1
appVersion: 0.1.1
# For the pause before a proxy stops.
kubeVersion: ">=1.30.0-0"
keywords: [s3, swift, object-storage]
