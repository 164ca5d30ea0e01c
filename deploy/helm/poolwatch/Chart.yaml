apiVersion: v2
name: poolwatch
description: Reads the logs of an HTCondor pool and says what is wrong, why, and what to change.
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
keywords: [htcondor, monitoring, kafka, prometheus]
