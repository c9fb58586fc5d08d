apiVersion: v2
name: distmarker
description: Runs distmarker commands as a job of the Dask operator.
type: application
version: 0.2.0
appVersion: "0.2.0"
