# yaml-language-server: $schema=../../config/federation.schema.json
auth:
  users:
    global: {password_file: regions-password, role: admin}
key_file: eu-key
backends:
  paris: {url: "http://127.0.0.1:8091", auth: {password_file: sandbox-password}}
  berlin: {url: "http://127.0.0.1:8092", auth: {password_file: sandbox-password}}
default: [paris, berlin]
