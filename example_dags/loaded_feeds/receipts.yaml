name: receipts
source: s3://landing/receipts/receipts_{{ ds_nodash }}*.csv
conn_id: landing
schema: {}
stages:
  bronze: {name: receipts, conn_id: warehouse, date_column: feed_date}
