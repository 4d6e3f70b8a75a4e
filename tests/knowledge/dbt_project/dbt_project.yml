name: ferries
profile: ferries
flags:
  send_anonymous_usage_stats: false
