# Three nodes. Set the image, the bucket and etcd below, and make a secret grampus-bucket with the AWS_* variables.
# Clients in the Kubernetes cluster set hbase.zookeeper.quorum=grampus. A node keeps nothing, so any pod can replace it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: grampus
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app: grampus }
  template:
    metadata:
      labels: { app: grampus }
    spec:
      # Or the service below would set variables such as GRAMPUS_PORT.
      enableServiceLinks: false
      # A node hands its regions over for up to two minutes.
      terminationGracePeriodSeconds: 180
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: grampus
          image: grampus:0.1.0
          # Every pod that reaches these can do anything. docs/security.md shows what to put in its place.
          args: [--insecure]
          env:
            - { name: GRAMPUS_DATA, value: "s3://bucket/prefix" }
            - { name: GRAMPUS_ETCD, value: "etcd:2379" }
            - { name: GRAMPUS_LOG_FORMAT, value: json }
            - name: GRAMPUS_ADVERTISE
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
          envFrom:
            - secretRef: { name: grampus-bucket }
          ports:
            - { name: zookeeper, containerPort: 2181 }
            - { name: rpc, containerPort: 16000 }
            - { name: http, containerPort: 16010 }
          livenessProbe:
            httpGet: { path: /live, port: http }
          readinessProbe:
            httpGet: { path: /ready, port: http }
            periodSeconds: 2
          # Grampus takes half of the limit, and leaves the rest to the page cache.
          resources:
            requests: { cpu: "2", memory: 8Gi }
            limits: { memory: 8Gi }
          securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false }
          volumeMounts:
            - { name: cache, mountPath: /cache }
      volumes:
        - name: cache
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: grampus
spec:
  selector: { app: grampus }
  ports:
    - { name: zookeeper, port: 2181 }
    - { name: rpc, port: 16000 }
    - { name: http, port: 16010 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: grampus
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: grampus }
