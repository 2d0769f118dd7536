apiVersion: batch/v1
kind: CronJob
metadata:
  name: daskclust
spec:
  schedule: "17 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      activeDeadlineSeconds: 14400
      backoffLimit: 2
      ttlSecondsAfterFinished: 259200
      podFailurePolicy:
        rules:
          # Exit 2 is bad input, which a retry cannot help.
          - action: FailJob
            onExitCodes: {containerName: daskclust, operator: In, values: [2]}
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
      template:
        metadata:
          labels:
            app.kubernetes.io/name: daskclust
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 60
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: daskclust
              image: daskclust
              command: [daskclust, run, /etc/daskclust/job/job.toml, --memory-limit, $(MEMORY_LIMIT)]
              env:
                # The job's limit is the container's, so it caches no more than fits.
                - name: MEMORY_LIMIT
                  valueFrom:
                    resourceFieldRef: {resource: limits.memory}
              envFrom:
                - secretRef: {name: daskclust-storage, optional: true}
              resources:
                requests: {cpu: "2", memory: 8Gi, ephemeral-storage: 20Gi}
                limits: {cpu: "2", memory: 8Gi, ephemeral-storage: 20Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: job, mountPath: /etc/daskclust/job, readOnly: true}
                - {name: scratch, mountPath: /tmp}
          volumes:
            - name: job
              configMap: {name: daskclust-job}
            - name: scratch
              emptyDir: {sizeLimit: 20Gi}
