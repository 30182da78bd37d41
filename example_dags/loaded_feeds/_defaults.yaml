owner: Finance data team
runbook: https://wiki.example.com/runbooks/vendor-feeds
schedule: Every day at 6:00 AM
arrival: {by: 07:00, grace: 30m, missing_after: 2h}
reconciliation: {source: landing, target: bronze}
alerts:
  default: teams_dataops
  arrival: [teams_dataops, pagerduty_oncall]
