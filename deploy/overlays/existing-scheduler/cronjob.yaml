# The pod is only the driver. The scheduler and its workers need this image, and the storage credentials.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: daskclust
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers:
            - name: daskclust
              command: [daskclust, run, /etc/daskclust/job/job.toml, --timeout, "600"]
              env:
                # The Dask operator names a DaskCluster's Service <name>-scheduler.
                - {name: DASK_SCHEDULER_ADDRESS, value: "tcp://dask-scheduler:8786"}
                - {name: MEMORY_LIMIT, $patch: delete}
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {cpu: "1", memory: 2Gi}
