{{ config(materialized='ephemeral') }}
-- Only those that left the harbour.
select * from {{ ref('crossings') }} where state = 'sailed'
