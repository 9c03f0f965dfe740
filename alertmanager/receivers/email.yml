  email_configs:
  - to: oncall@example.com
    from: driftkeel@example.com
    smarthost: smtp.example.com:587
    auth_username: driftkeel
    auth_password_file: /secrets/smtp-password
    send_resolved: true
    headers:
      Subject: '{{ template "driftkeel.title" . }}'
    text: '{{ template "driftkeel.email.text" . }}'
    html: '{{ template "driftkeel.email.html" . }}'
