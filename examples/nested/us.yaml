# yaml-language-server: $schema=../../config/federation.schema.json
auth:
  users:
    global: {password_file: regions-password, role: admin}
key_file: us-key
backends:
  ohio: {url: "http://127.0.0.1:8093", auth: {password_file: sandbox-password}}
