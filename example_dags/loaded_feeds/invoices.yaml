name: invoices
source: s3://landing/invoices/invoices_{{ ds_nodash }}*.csv
conn_id: landing
schema: {}
stages:
  bronze: {name: invoices, conn_id: warehouse, date_column: feed_date}
