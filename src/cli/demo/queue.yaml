
queue:
  url: NATS
  credentials_file: sandbox-password
  max_bytes: 64Mi
  callbacks: ["http://127.0.0.1:*/*", "http://localhost:*/*"]
  schedules: true
