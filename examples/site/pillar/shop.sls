shop:
  port: 8443
  database:
    password: not-a-real-secret
  upstreams:
    {%- for number in range(1, 4) %}
    app{{ number }}: 192.0.2.{{ 10 + number }}
    {%- endfor %}
