{{- $config := fromYaml .Values.config }}
{{- if $config.store -}}
# A template for `kubectl create job --from`. It never runs by itself, so that an emptied store cannot become trusted.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "toolpin.storeInit" . }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  suspend: true
  # 31 February, should anybody lift the suspension.
  schedule: "0 0 31 2 *"
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels:
            app.kubernetes.io/name: toolpin-store-init
            sidecar.istio.io/inject: {{ if and (default dict $config.grpc).meshIdentity .Values.interception }}"true"{{ else }}"false"{{ end }}
          annotations:
            # Any other sidecar would keep the Job from finishing.
            sidecar.istio.io/nativeSidecar: "true"
        spec:
          {{- include "toolpin.pod" . | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: toolpin
              {{- include "toolpin.container" . | nindent 14 }}
              args: [store, init, --config, /etc/toolpin/toolpin.yaml]
{{- end }}
