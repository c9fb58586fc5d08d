apiVersion: v2
name: distmarker
description: Runs distmarker commands as a job of the Dask operator.
type: application
version: 0.3.0
appVersion: "0.3.0"
