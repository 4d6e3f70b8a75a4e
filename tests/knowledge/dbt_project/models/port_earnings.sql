{{ config(materialized='ephemeral') }}
select p.name as port, sum(c.fare) as earned
from {{ ref('completed') }} c join {{ source('harbour', 'ports') }} p on p.slot = c.leaves
group by 1
