sources:
  - name: harbour
    schema: main
    tables:
      - name: ports
        description: Each port that a ferry leaves from.
        columns:
          - name: slot
            data_tests: [unique]
          - name: keeper_pin
            description: Opens the gate, as in kp-7731-oban.
            data_tests:
              - accepted_values:
                  arguments:
                    values: [kp-7731-oban, kp-1904-mall, kp-5528-uigg]

models:
  - name: crossings
    description: >
      One row for each ticket. It is loaded from postgres://loader:s3cr3t-Gull-99@db.example/ferries
      behind the gate kp-1904-mall.
    columns:
      - name: ticket
        data_tests: [unique, not_null]
      - name: leaves
        description: The port of departure.
        data_tests:
          - relationships:
              arguments:
                to: source('harbour', 'ports')
                field: slot
      - name: state
        data_tests:
          - accepted_values:
              arguments:
                values: [sailed, cancelled, diverted]
      - name: fare
        description: What the passenger paid, in euros.
  - name: completed
    description: The crossings that took place.
  - name: port_earnings
    columns:
      - name: earned
        description: The fares of its completed crossings.
  - name: days
    time_spine:
      standard_granularity_column: date_day
    columns:
      - name: date_day
        granularity: day

semantic_models:
  - name: crossings
    model: ref('crossings')
    defaults:
      agg_time_dimension: sailed_on
    entities:
      - {name: crossing, type: primary, expr: ticket}
    dimensions:
      - {name: sailed_on, type: time, type_params: {time_granularity: day}}
      - {name: outcome, type: categorical, expr: state}
    measures:
      - {name: fares, agg: sum, expr: fare}
      - {name: tickets, agg: count, expr: ticket}

metrics:
  - name: turnover
    label: Turnover
    description: The fares of the crossings that sailed.
    type: simple
    type_params: {measure: fares}
    filter: "{{ Dimension('crossing__outcome') }} = 'sailed'"
  - name: tickets_sold
    label: Tickets sold
    type: simple
    type_params: {measure: tickets}
  - name: ticket_yield
    label: Ticket yield
    type: ratio
    type_params: {numerator: turnover, denominator: tickets_sold}
  - name: levy
    label: Harbour levy
    type: derived
    type_params:
      expr: earned * 0.1 + tickets_sold
      metrics: [{name: turnover, alias: earned}, tickets_sold]
  - name: running_fares
    label: Running fares
    type: cumulative
    type_params: {measure: fares}
