# Pod 0 is the scheduler and the driver, and the others are workers.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: daskclust
spec:
  jobTemplate:
    spec:
      completionMode: Indexed
      # Both are one more than WORKERS below.
      completions: 3
      parallelism: 3
      backoffLimit: 6
      successPolicy:
        rules:
          - succeededIndexes: "0"
      template:
        spec:
          subdomain: daskclust
          containers:
            - name: daskclust
              command:
                - sh
                - -c
                - |
                  if [ "$JOB_COMPLETION_INDEX" = 0 ]; then
                    dask scheduler --protocol tls --host "$POD_IP" --port "$SCHEDULER_PORT" \
                      --no-dashboard --dashboard-address 127.0.0.1:0 &
                    exec daskclust run /etc/daskclust/job/job.toml \
                      --scheduler "tls://$POD_IP:$SCHEDULER_PORT" --workers "$WORKERS" --timeout 600
                  fi
                  # A worker ends with its scheduler, and must return if pod 0 is tried again.
                  trap 'kill $!; wait; exit 143' TERM
                  while :; do
                    dask worker "tls://$SCHEDULER_HOST:$SCHEDULER_PORT" --host "$POD_IP" \
                      --nthreads "$CPU_LIMIT" --memory-limit "$MEMORY_LIMIT" \
                      --no-dashboard --dashboard-address 127.0.0.1:0 &
                    wait $!
                    sleep 2
                  done
              env:
                - {name: WORKERS, value: "2"}
                - name: POD_IP
                  valueFrom:
                    fieldRef: {fieldPath: status.podIP}
                - name: JOB_NAME
                  valueFrom:
                    fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
                - {name: SCHEDULER_HOST, value: $(JOB_NAME)-0.daskclust}
                - {name: SCHEDULER_PORT, value: "8786"}
                - name: CPU_LIMIT
                  valueFrom:
                    resourceFieldRef: {resource: limits.cpu}
                - {name: DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION, value: "True"}
                - {name: DASK_DISTRIBUTED__COMM__TLS__CA_FILE, value: /etc/daskclust/tls/ca.crt}
                - {name: DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT, value: /etc/daskclust/tls/tls.crt}
                - {name: DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY, value: /etc/daskclust/tls/tls.key}
                - {name: DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT, value: /etc/daskclust/tls/tls.crt}
                - {name: DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY, value: /etc/daskclust/tls/tls.key}
                - {name: DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT, value: /etc/daskclust/tls/tls.crt}
                - {name: DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY, value: /etc/daskclust/tls/tls.key}
              volumeMounts:
                - {name: tls, mountPath: /etc/daskclust/tls, readOnly: true}
          volumes:
            - name: tls
              secret: {secretName: daskclust-tls, defaultMode: 0440}
