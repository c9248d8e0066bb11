# yaml-language-server: $schema=../../config/federation.schema.json
auth:
  users:
    admin: {password_file: admin-password, role: admin}
key_file: global-key
backends:
  eu: {url: "http://127.0.0.1:8101", auth: {username: global, password_file: regions-password}}
  us: {url: "http://127.0.0.1:8102", auth: {username: global, password_file: regions-password}}
routes:
  - backends: [eu, us]
