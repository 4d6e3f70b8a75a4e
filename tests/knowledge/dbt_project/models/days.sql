select cast(range as date) as date_day from range(date '2023-01-01', date '2023-01-04', interval 1 day)
