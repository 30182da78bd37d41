timezone: America/New_York
conn_id: aws_default
holidays: US
arrival:
  grace: 30m
alerts:
  default: teams_dataops
