name: enrollment_daily
domain: Enrollment
source_system: Acme
source: s3://landing/enrollment/enrollment_{{ ds_nodash }}.csv
schedule: Every weekday at 6:30 AM
arrival:
  by: 10:15
structure:
  max_files: 1
schema:
  columns:
    member_id: {type: int, required: true}
    plan: string
    starts_on: date
stages:
  bronze: {name: enrollment, conn_id: warehouse, date_column: feed_date}
completeness:
  - min_rows: 100
reconciliation:
  - {source: landing, target: bronze, tolerance: 0.5%}
alerts:
  schema: email_governance
