select ticket, leaves, sailed_on, state, fare from {{ ref('raw_crossings') }}
