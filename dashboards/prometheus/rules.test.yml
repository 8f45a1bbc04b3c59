# Run with `promtool test rules dashboards/prometheus/rules.test.yml`. It expects the default settings.
# Samples are a minute apart, and time starts at 0, so a timestamp of 600 is minute 10.
rule_files: [rules.yml]
evaluation_interval: 1m
group_eval_order: [mast-live, mast-trends, mast-collector]

tests:
  - name: A new service's very first loop fires, although its run ended between two scrapes
    interval: 1m
    input_series:
      - {series: 'mast_last_alarm_timestamp_seconds{service="new shop", mode="1.3"}', values: _x5 290x14}
    alert_rule_test:
      - {eval_time: 4m, alertname: MastRunLooping, exp_alerts: []}
      - eval_time: 5m
        alertname: MastRunLooping
        exp_alerts:
          - exp_labels: {severity: warning, service: new shop}
            exp_annotations:
              summary: A run of new shop is looping.
              description: Open the run to see which agent repeats which step. Stop the run if it is still going.
              runs_url: http://localhost:4318/runs?service=new+shop&mode=1.3
              runbook_url: http://localhost:4318/runbooks#mastrunlooping
      - {eval_time: 16m, alertname: MastRunLooping, exp_alerts: []}
      - {eval_time: 5m, alertname: MastNewFailureMode, exp_alerts: []}  # one alert for a loop is enough

  - name: A loop fires for as long as its run is open, through a change of leader
    interval: 1m
    input_series:
      - {series: 'mast_runs_looping{service="shop", instance="a"}', values: 1x20 stale}
      - {series: 'mast_runs_looping{service="shop", instance="b"}', values: _x22 1x18 0x10}
    alert_rule_test:
      - eval_time: 21m
        alertname: MastRunLooping
        exp_alerts:
          - exp_labels: {severity: warning, service: shop}
            exp_annotations:
              summary: A run of shop is looping.
              description: Open the run to see which agent repeats which step. Stop the run if it is still going.
              runs_url: http://localhost:4318/runs?service=shop&mode=1.3
              runbook_url: http://localhost:4318/runbooks#mastrunlooping
      - {eval_time: 45m, alertname: MastRunLooping, exp_alerts: []}

  - name: The first alarm of a mode fires, and the next one that day does not
    interval: 1m
    input_series:
      - {series: 'mast_mode_info{mode="3.1", mode_name="Premature termination"}', values: 1x60}
      - {series: 'mast_last_alarm_timestamp_seconds{service="shop", mode="3.1"}', values: _x5 290x14 stale _x19 2390x14}
    alert_rule_test:
      - eval_time: 5m
        alertname: MastNewFailureMode
        exp_alerts:
          - exp_labels: {severity: warning, service: shop, mode: "3.1", mode_name: Premature termination}
            exp_annotations:
              summary: shop has its first Premature termination (3.1) in 1d.
              description: Open the run to see the agent, the step and the remedy.
              runs_url: http://localhost:4318/runs?service=shop&mode=3.1
              runbook_url: http://localhost:4318/runbooks#mastnewfailuremode
      - {eval_time: 41m, alertname: MastNewFailureMode, exp_alerts: []}

  - name: A resolved problem comes back, and is resolved again
    interval: 1m
    input_series:
      - {series: 'mast_problems_regressed{service="shop"}', values: 0x4 1x9 0x15}
      - {series: 'mast_problems_regressed{service="calm"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: MastProblemRegressed, exp_alerts: []}
      - eval_time: 6m
        alertname: MastProblemRegressed
        exp_alerts:
          - exp_labels: {severity: warning, service: shop}
            exp_annotations:
              summary: A resolved problem of shop has come back.
              description: Open the problem to see which runs and versions have it again.
              runs_url: http://localhost:4318/problems?service=shop&state=regressed
              runbook_url: http://localhost:4318/runbooks#mastproblemregressed
      - {eval_time: 18m, alertname: MastProblemRegressed, exp_alerts: []}

  - name: A run hangs
    interval: 1m
    input_series:
      - {series: 'mast_store_up', values: 1x30}
      - {series: 'mast_longest_run_silence_seconds{service="shop"}', values: 0+60x14 0x15}
      - {series: 'mast_longest_run_silence_seconds{service="patient"}', values: 0+60x8 0+60x8 0x12}
    alert_rule_test:
      - {eval_time: 9m, alertname: MastRunHanging, exp_alerts: []}
      - eval_time: 12m
        alertname: MastRunHanging
        exp_alerts:
          - exp_labels: {severity: warning, service: shop}
            exp_annotations:
              summary: An open run of shop has been silent for 12m 0s.
              description: Its last step shows what it waits for. Check that the process is alive.
              runs_url: http://localhost:4318/runs?service=shop&status=running
              runbook_url: http://localhost:4318/runbooks#mastrunhanging
      - {eval_time: 18m, alertname: MastRunHanging, exp_alerts: []}

  - name: A mode rises from 2% to 20%, over two replicas
    interval: 1m
    input_series:
      - {series: 'mast_mode_info{mode="3.1", mode_name="Premature termination"}', values: 1x240}
      - {series: 'mast_version_runs_total{service="shop", version="1", instance="a"}', values: 0+25x240}
      - {series: 'mast_version_runs_created{service="shop", version="1", instance="a"}', values: 0x240}
      - {series: 'mast_version_runs_total{service="shop", version="1", instance="b"}', values: 0+25x240}
      - {series: 'mast_version_runs_created{service="shop", version="1", instance="b"}', values: 0x240}
      - {series: 'mast_version_mode_runs_total{service="shop", version="1", mode="3.1", instance="b"}', values: 0+1x120 130+10x119}
      - {series: 'mast_version_mode_runs_created{service="shop", version="1", mode="3.1", instance="b"}', values: 0x240}
    alert_rule_test:
      - {eval_time: 2h, alertname: MastModeRateHigh, exp_alerts: []}
      - eval_time: 3h
        alertname: MastModeRateHigh
        exp_alerts:
          - exp_labels: {severity: warning, service: shop, mode: "3.1", mode_name: Premature termination}
            exp_annotations:
              summary: Premature termination (3.1) is in 20% of the runs of shop, well above its usual level.
              description: "Look for what changed: a prompt, a model, a tool or the kind of task."
              runs_url: http://localhost:4318/runs?service=shop&mode=3.1
              runbook_url: http://localhost:4318/runbooks#mastmoderatehigh

  - name: A mode that a service never had comes all at once, in a series that is born at 12
    interval: 1m
    input_series:
      - {series: 'mast_mode_info{mode="3.1", mode_name="Premature termination"}', values: 1x150}
      - {series: 'mast_version_runs_total{service="shop", version="1"}', values: 0+1x150}
      - {series: 'mast_version_runs_created{service="shop", version="1"}', values: 0x150}
      - {series: 'mast_version_mode_runs_total{service="shop", version="1", mode="3.1"}', values: _x130 12x20}
      - {series: 'mast_version_mode_runs_created{service="shop", version="1", mode="3.1"}', values: _x130 7790x20}
    alert_rule_test:
      - eval_time: 140m
        alertname: MastModeRateHigh
        exp_alerts:
          - exp_labels: {severity: warning, service: shop, mode: "3.1", mode_name: Premature termination}
            exp_annotations:
              summary: Premature termination (3.1) is in 20% of the runs of shop, well above its usual level.
              description: "Look for what changed: a prompt, a model, a tool or the kind of task."
              runs_url: http://localhost:4318/runs?service=shop&mode=3.1
              runbook_url: http://localhost:4318/runbooks#mastmoderatehigh

  - name: A level that is high but usual, chance among few runs, and a service with no past are no rise
    interval: 1m
    input_series:
      - {series: 'mast_mode_info{mode="3.1", mode_name="Premature termination"}', values: 1x180}
      - {series: 'mast_version_runs_total{service="steady", version="1"}', values: 0+10x180}
      - {series: 'mast_version_runs_created{service="steady", version="1"}', values: 0x180}
      - {series: 'mast_version_mode_runs_total{service="steady", version="1", mode="3.1"}', values: 0+4x180}
      - {series: 'mast_version_mode_runs_created{service="steady", version="1", mode="3.1"}', values: 0x180}
      - {series: 'mast_version_runs_total{service="small", version="1"}', values: 0+0.25x180}
      - {series: 'mast_version_runs_created{service="small", version="1"}', values: 0x180}
      - {series: 'mast_version_mode_runs_total{service="small", version="1", mode="3.1"}', values: 0+0.05x120 6.1+0.1x59}
      - {series: 'mast_version_mode_runs_created{service="small", version="1", mode="3.1"}', values: 0x180}
      - {series: 'mast_version_runs_total{service="new", version="1"}', values: _x140 10+10x40}
      - {series: 'mast_version_runs_created{service="new", version="1"}', values: _x140 8390x40}
      - {series: 'mast_version_mode_runs_total{service="new", version="1", mode="3.1"}', values: _x140 5+5x40}
      - {series: 'mast_version_mode_runs_created{service="new", version="1", mode="3.1"}', values: _x140 8390x40}
    alert_rule_test:
      - {eval_time: 3h, alertname: MastModeRateHigh, exp_alerts: []}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="MastModeRateHigh", alertstate="firing"}[1d])
        eval_time: 3h
        exp_samples: []

  - name: Six runs in ten fail, and then the fault is fixed
    interval: 1m
    input_series:
      - {series: 'mast_version_runs_total{service="shop", version="1"}', values: 0+10x120}
      - {series: 'mast_version_runs_created{service="shop", version="1"}', values: 0x120}
      - {series: 'mast_version_flagged_runs_total{service="shop", version="1"}', values: 0+6x90 540x29}
      - {series: 'mast_version_flagged_runs_created{service="shop", version="1"}', values: 0x120}
    alert_rule_test:
      - eval_time: 90m
        alertname: MastBudgetBurnFast
        exp_alerts:
          - exp_labels: {severity: critical, service: shop}
            exp_annotations:
              summary: 60% of the runs of shop failed in the last 1h, far over its budget.
              description: Start with the problem that recurs most.
              runs_url: http://localhost:4318/runs?service=shop&flagged=1
              runbook_url: http://localhost:4318/runbooks#mastbudgetburnfast
      - {eval_time: 95m, alertname: MastBudgetBurnFast, exp_alerts: []}  # the short window has recovered

  - name: Two runs in ten fail, which burns slowly
    interval: 1m
    input_series:
      - {series: 'mast_version_runs_total{service="shop", version="1"}', values: 0+10x400}
      - {series: 'mast_version_runs_created{service="shop", version="1"}', values: 0x400}
      - {series: 'mast_version_flagged_runs_total{service="shop", version="1"}', values: 0+2x400}
      - {series: 'mast_version_flagged_runs_created{service="shop", version="1"}', values: 0x400}
    alert_rule_test:
      - eval_time: 400m
        alertname: MastBudgetBurnSlow
        exp_alerts:
          - exp_labels: {severity: warning, service: shop}
            exp_annotations:
              summary: 20% of the runs of shop failed in the last 6h, far over its budget.
              description: Start with the problem that recurs most.
              runs_url: http://localhost:4318/runs?service=shop&flagged=1
              runbook_url: http://localhost:4318/runbooks#mastbudgetburnslow
      - {eval_time: 400m, alertname: MastBudgetBurnFast, exp_alerts: []}

  - name: A service within its budget, and one with only a few runs, burn nothing
    interval: 1m
    input_series:
      - {series: 'mast_version_runs_total{service="shop", version="1"}', values: 0+25x90}
      - {series: 'mast_version_runs_created{service="shop", version="1"}', values: 0x90}
      - {series: 'mast_version_flagged_runs_total{service="shop", version="1"}', values: 0+1x90}
      - {series: 'mast_version_flagged_runs_created{service="shop", version="1"}', values: 0x90}
      - {series: 'mast_version_runs_total{service="rare", version="1"}', values: 0+0.1x90}
      - {series: 'mast_version_runs_created{service="rare", version="1"}', values: 0x90}
      - {series: 'mast_version_flagged_runs_total{service="rare", version="1"}', values: 0+0.1x90}
      - {series: 'mast_version_flagged_runs_created{service="rare", version="1"}', values: 0x90}
    alert_rule_test:
      - {eval_time: 90m, alertname: MastBudgetBurnSlow, exp_alerts: []}
      - {eval_time: 90m, alertname: MastBudgetBurnFast, exp_alerts: []}

  - name: A new version is worse than the last, and is rolled back
    interval: 1m
    input_series:
      # Version 0 was bad too, but is not the last.
      - {series: 'mast_version_runs_total{service="shop", version="0"}', values: 0+10x20 200x200}
      - {series: 'mast_version_runs_created{service="shop", version="0"}', values: 0x221}
      - {series: 'mast_version_flagged_runs_total{service="shop", version="0"}', values: 0+9x20 180x200}
      - {series: 'mast_version_flagged_runs_created{service="shop", version="0"}', values: 0x221}
      - {series: 'mast_version_runs_total{service="shop", version="1"}', values: _x20 0+50x200}
      - {series: 'mast_version_runs_created{service="shop", version="1"}', values: _x20 1200x200}
      - {series: 'mast_version_flagged_runs_total{service="shop", version="1"}', values: _x20 0+1x200}
      - {series: 'mast_version_flagged_runs_created{service="shop", version="1"}', values: _x20 1200x200}
      - {series: 'mast_version_runs_total{service="shop", version="2"}', values: _x100 0+10x30 300x90}
      - {series: 'mast_version_runs_created{service="shop", version="2"}', values: _x100 6000x121}
      - {series: 'mast_version_flagged_runs_total{service="shop", version="2"}', values: _x100 0+3x30 90x90}
      - {series: 'mast_version_flagged_runs_created{service="shop", version="2"}', values: _x100 6000x121}
    alert_rule_test:
      - {eval_time: 99m, alertname: MastVersionWorse, exp_alerts: []}
      - eval_time: 130m
        alertname: MastVersionWorse
        exp_alerts:
          - exp_labels: {severity: warning, service: shop, version: "2"}
            exp_annotations:
              summary: 30% of the runs of shop 2 fail, more than in the version before.
              description: Pause the rollout or roll back, then compare the two versions' findings.
              runs_url: http://localhost:4318/runs?service=shop&version=2&flagged=1
              runbook_url: http://localhost:4318/runbooks#mastversionworse
      - {eval_time: 200m, alertname: MastVersionWorse, exp_alerts: []}

  - name: A new version is better than the last, whose series a restart happens to create later
    interval: 1m
    input_series:
      - {series: 'mast_version_runs_total{service="shop", version="1"}', values: 0+10x79 stale 10+10x39}
      - {series: 'mast_version_runs_created{service="shop", version="1"}', values: 0x79 stale 4850x39}
      - {series: 'mast_version_flagged_runs_total{service="shop", version="1"}', values: 0+3x79 stale 3+3x39}
      - {series: 'mast_version_flagged_runs_created{service="shop", version="1"}', values: 0x79 stale 4850x39}
      - {series: 'mast_version_runs_total{service="shop", version="2"}', values: _x60 0+50x19 stale 50+50x39}
      - {series: 'mast_version_runs_created{service="shop", version="2"}', values: _x60 3600x19 stale 4820x39}
      - {series: 'mast_version_flagged_runs_total{service="shop", version="2"}', values: _x60 0+1x19 stale 1+1x39}
      - {series: 'mast_version_flagged_runs_created{service="shop", version="2"}', values: _x60 3600x19 stale 4820x39}
    alert_rule_test:
      - {eval_time: 2h, alertname: MastVersionWorse, exp_alerts: []}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="MastVersionWorse", alertstate="firing"}[1d])
        eval_time: 2h
        exp_samples: []

  - name: One run in five is abandoned, and elsewhere one in fifty
    interval: 1m
    input_series:
      - {series: 'mast_version_runs_total{service="shop", version="1"}', values: 0+5x90}
      - {series: 'mast_version_runs_created{service="shop", version="1"}', values: 0x90}
      - {series: 'mast_runs_total{service="shop", status="abandoned"}', values: 0+1x90}
      - {series: 'mast_runs_created{service="shop", status="abandoned"}', values: 0x90}
      - {series: 'mast_version_runs_total{service="sound", version="1"}', values: 0+50x90}
      - {series: 'mast_version_runs_created{service="sound", version="1"}', values: 0x90}
      - {series: 'mast_runs_total{service="sound", status="abandoned"}', values: 0+1x90}
      - {series: 'mast_runs_created{service="sound", status="abandoned"}', values: 0x90}
    alert_rule_test:
      - {eval_time: 5m, alertname: MastRunsAbandoned, exp_alerts: []}
      - eval_time: 90m
        alertname: MastRunsAbandoned
        exp_alerts:
          - exp_labels: {severity: warning, service: shop}
            exp_annotations:
              summary: 20% of the runs of shop were abandoned in the last 1h.
              description: Their root spans never came. Look for killed processes and lost spans.
              runs_url: http://localhost:4318/runs?service=shop&status=abandoned
              runbook_url: http://localhost:4318/runbooks#mastrunsabandoned

  - name: A steady service goes silent, while a batch job is merely done
    interval: 1m
    input_series:
      - {series: 'mast_store_up', values: 1x300}
      - {series: 'mast_last_span_timestamp_seconds{service="shop"}', values: 0+60x180 10800x119}
      - {series: 'mast_last_span_timestamp_seconds{service="batch"}', values: _x160 9600+60x20 10800x119}
    alert_rule_test:
      - {eval_time: 190m, alertname: MastServiceSilent, exp_alerts: []}
      - eval_time: 200m
        alertname: MastServiceSilent
        exp_alerts:
          - exp_labels: {severity: warning, service: shop}
            exp_annotations:
              summary: shop has sent no span for 20m 0s.
              description: Check that the service runs, and that its exporter reaches the collector.
              runs_url: http://localhost:4318/runs?service=shop
              runbook_url: http://localhost:4318/runbooks#mastservicesilent
      - eval_time: 5h
        alertname: MastServiceSilent
        exp_alerts:
          - exp_labels: {severity: warning, service: shop}
            exp_annotations:
              summary: shop has sent no span for 2h 0m 0s.
              description: Check that the service runs, and that its exporter reaches the collector.
              runs_url: http://localhost:4318/runs?service=shop
              runbook_url: http://localhost:4318/runbooks#mastservicesilent

  - name: The only collector goes down
    interval: 1m
    input_series:
      - {series: 'up{job="mast-monitor"}', values: 1x5 0x10}
      - {series: 'mast_store_up', values: 1x5 stale}
    alert_rule_test:
      - {eval_time: 7m, alertname: MastCollectorDown, exp_alerts: []}
      - eval_time: 10m
        alertname: MastCollectorDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No collector answers Prometheus: agent failures go unseen."
              description: Check the process, then the scrape's address and token.
              runs_url: http://localhost:4318/runs
              runbook_url: http://localhost:4318/runbooks#mastcollectordown
      - {eval_time: 10m, alertname: MastReplicaDown, exp_alerts: []}
      - {eval_time: 10m, alertname: MastStoreDown, exp_alerts: []}

  - name: Prometheus has no such target
    interval: 1m
    input_series:
      - {series: 'up{job="something-else"}', values: 1x10}
    alert_rule_test:
      - eval_time: 5m
        alertname: MastCollectorDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No collector answers Prometheus: agent failures go unseen."
              description: Check the process, then the scrape's address and token.
              runs_url: http://localhost:4318/runs
              runbook_url: http://localhost:4318/runbooks#mastcollectordown

  - name: One replica of two goes down, and the other takes the lead
    interval: 1m
    input_series:
      - {series: 'up{job="mast-monitor", instance="a"}', values: 1x5 0x10}
      - {series: 'up{job="mast-monitor", instance="b"}', values: 1x15}
      - {series: 'mast_store_up{instance="a"}', values: 1x5 stale}
      - {series: 'mast_store_up{instance="b"}', values: _x7 1x8}
    alert_rule_test:
      - eval_time: 10m
        alertname: MastReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Collector replicas down: 1."
              description: The others carry the load. Prometheus' targets page names those that are down.
              runs_url: http://localhost:4318/runs
              runbook_url: http://localhost:4318/runbooks#mastreplicadown
      - {eval_time: 10m, alertname: MastCollectorDown, exp_alerts: []}
      - {eval_time: 10m, alertname: MastStoreDown, exp_alerts: []}

  - name: The store goes down
    interval: 1m
    input_series:
      - {series: 'up{job="mast-monitor"}', values: 1x15}
      - {series: 'mast_store_up', values: 1x5 0x10}
    alert_rule_test:
      - {eval_time: 7m, alertname: MastStoreDown, exp_alerts: []}
      - eval_time: 10m
        alertname: MastStoreDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The collector can't read its store.
              description: Check the disk or the database. Senders retry only for a short while.
              runs_url: http://localhost:4318/runs
              runbook_url: http://localhost:4318/runbooks#maststoredown

  - name: The backlog spikes, and later stays high
    interval: 1m
    input_series:
      - {series: 'mast_backlog_spans', values: 0 15000x2 50x6 15000x10}
      - {series: 'mast_analysis_batches_total', values: 0+100x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: MastCollectorBehind, exp_alerts: []}
      - eval_time: 18m
        alertname: MastCollectorBehind
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 15k spans wait to be analysed, so alarms come late.
              description: Check the collector's CPU and log.
              runs_url: http://localhost:4318/runs?status=running
              runbook_url: http://localhost:4318/runbooks#mastcollectorbehind

  - name: The backlog is small, but the analysis stands still
    interval: 1m
    input_series:
      - {series: 'mast_backlog_spans', values: 40x20}
      - {series: 'mast_analysis_batches_total', values: 0+100x5 500x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: MastCollectorBehind
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 40 spans wait to be analysed, so alarms come late.
              description: Check the collector's CPU and log.
              runs_url: http://localhost:4318/runs?status=running
              runbook_url: http://localhost:4318/runbooks#mastcollectorbehind

  - name: One request is refused, and later many are
    interval: 1m
    input_series:
      - {series: 'mast_requests_refused_total{reason="too large"}', values: _x2 1x12 2+1x15}
      - {series: 'mast_requests_refused_created{reason="too large"}', values: _x2 110x28}
    alert_rule_test:
      - {eval_time: 8m, alertname: MastCollectorRefusing, exp_alerts: []}
      - eval_time: 25m
        alertname: MastCollectorRefusing
        exp_alerts:
          - exp_labels: {severity: warning, reason: too large}
            exp_annotations:
              summary: "The collector keeps refusing spans: too large."
              description: Runs may be incomplete. The senders' logs have the full cause.
              runs_url: http://localhost:4318/runs
              runbook_url: http://localhost:4318/runbooks#mastcollectorrefusing

  - name: A stranger knocks now and then, and later a sender has the wrong token
    interval: 1m
    input_series:
      - {series: 'mast_requests_refused_total{reason="unauthenticated"}', values: 0+2x15 90+60x14}
      - {series: 'mast_requests_refused_created{reason="unauthenticated"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: MastCollectorRefusing, exp_alerts: []}
      - eval_time: 25m
        alertname: MastCollectorRefusing
        exp_alerts:
          - exp_labels: {severity: warning, reason: unauthenticated}
            exp_annotations:
              summary: "The collector keeps refusing spans: unauthenticated."
              description: Runs may be incomplete. The senders' logs have the full cause.
              runs_url: http://localhost:4318/runs
              runbook_url: http://localhost:4318/runbooks#mastcollectorrefusing

  - name: Single spans keep being refused
    interval: 1m
    input_series:
      - {series: 'mast_spans_refused_total{reason="invalid trace id"}', values: 0+3x10}
      - {series: 'mast_spans_refused_created{reason="invalid trace id"}', values: 0x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: MastCollectorRefusing
        exp_alerts:
          - exp_labels: {severity: warning, reason: invalid trace id}
            exp_annotations:
              summary: "The collector keeps refusing spans: invalid trace id."
              description: Runs may be incomplete. The senders' logs have the full cause.
              runs_url: http://localhost:4318/runs
              runbook_url: http://localhost:4318/runbooks#mastcollectorrefusing

  - name: A tracer drops one span, and later many
    interval: 1m
    input_series:
      - {series: 'mast_tracer_dropped_spans_total{reason="queue_full"}', values: _x2 1x12 2+1x15}
      - {series: 'mast_tracer_dropped_spans_created{reason="queue_full"}', values: _x2 110x28}
    alert_rule_test:
      - {eval_time: 8m, alertname: MastTracerDropping, exp_alerts: []}
      - eval_time: 25m
        alertname: MastTracerDropping
        exp_alerts:
          - exp_labels: {severity: warning, reason: queue_full}
            exp_annotations:
              summary: "Tracers keep dropping spans: queue_full."
              description: Runs may be incomplete. The agents' logs name the cause.
              runs_url: http://localhost:4318/runs
              runbook_url: http://localhost:4318/runbooks#masttracerdropping

  - name: A detector raises once, and later all the time
    interval: 1m
    input_series:
      - {series: 'mast_detector_errors_total{detector="custom"}', values: _x2 1x12 2+1x15}
      - {series: 'mast_detector_errors_created{detector="custom"}', values: _x2 110x28}
    alert_rule_test:
      - {eval_time: 8m, alertname: MastAnalysisFailing, exp_alerts: []}
      - eval_time: 25m
        alertname: MastAnalysisFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The analysis keeps raising errors, so failures may be missed.
              description: The collector's log names the detector and the run.
              runs_url: http://localhost:4318/runs
              runbook_url: http://localhost:4318/runbooks#mastanalysisfailing

  - name: A webhook is out briefly, and later for long
    interval: 1m
    input_series:
      - {series: 'mast_outbox_overdue_seconds{channel="webhook"}', values: 0+60x4 0x4 0+60x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: MastOutboxStuck, exp_alerts: []}
      - eval_time: 25m
        alertname: MastOutboxStuck
        exp_alerts:
          - exp_labels: {severity: warning, channel: webhook}
            exp_annotations:
              summary: Findings for the webhook endpoint are 15m 0s late.
              description: The collector's log has the endpoint's answer.
              runs_url: http://localhost:4318/runs?flagged=1
              runbook_url: http://localhost:4318/runbooks#mastoutboxstuck

  - name: The judge has some faults, and later nothing else
    interval: 1m
    input_series:
      - {series: 'mast_judge_faults_total{reason="timeout"}', values: 0+1x80}
      - {series: 'mast_judge_faults_created{reason="timeout"}', values: 0x80}
      - {series: 'mast_judge_reviews_total{outcome="judged"}', values: 0+5x30 150x49}
      - {series: 'mast_judge_reviews_created{outcome="judged"}', values: 0x80}
    alert_rule_test:
      - {eval_time: 30m, alertname: MastJudgeFailing, exp_alerts: []}
      - eval_time: 70m
        alertname: MastJudgeFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The judge's model gives only faults.
              description: Check the endpoint, the key and the model's name. Detectors are not affected.
              runs_url: http://localhost:4318/runs
              runbook_url: http://localhost:4318/runbooks#mastjudgefailing

  - name: A restart fires nothing
    interval: 1m
    input_series:
      # Down for minutes 150 and 151. The counters start over, and a failure is the first thing that they count.
      - {series: 'up{job="mast-monitor"}', values: 1x149 0 0 1x48}
      - {series: 'mast_store_up', values: 1x149 stale _ 1x48}
      - {series: 'mast_mode_info{mode="3.1", mode_name="Premature termination"}', values: 1x149 stale _ 1x48}
      - {series: 'mast_backlog_spans', values: 10x149 stale _ 19000 10x47}
      - {series: 'mast_analysis_batches_total', values: 0+100x149 stale _ 0+100x48}
      - {series: 'mast_requests_refused_total{reason="busy"}', values: 0x149 stale _ 40x48}
      - {series: 'mast_requests_refused_created{reason="busy"}', values: 0x149 stale _ 9100x48}
      - {series: 'mast_runs_looping{service="shop"}', values: 0x149 stale _ 0x48}
      - {series: 'mast_longest_run_silence_seconds{service="shop"}', values: 5x149 stale _ 125 5x47}
      - {series: 'mast_last_span_timestamp_seconds{service="shop"}', values: 0+60x149 stale _ 8940 9180+60x47}
      - {series: 'mast_version_runs_total{service="shop", version="1"}', values: 0+25x149 stale _ 1+25x48}
      - {series: 'mast_version_runs_created{service="shop", version="1"}', values: 0x149 stale _ 9110x48}
      - {series: 'mast_version_flagged_runs_total{service="shop", version="1"}', values: 0+1x149 stale _ 1+1x48}
      - {series: 'mast_version_flagged_runs_created{service="shop", version="1"}', values: 0x149 stale _ 9110x48}
      - {series: 'mast_version_mode_runs_total{service="shop", version="1", mode="3.1"}', values: 0+1x149 stale _ 1+1x48}
      - {series: 'mast_version_mode_runs_created{service="shop", version="1", mode="3.1"}', values: 0x149 stale _ 9110x48}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[1d])
        eval_time: 200m
        exp_samples: []

  - name: After an hour's outage, the silence is the collector's and not the service's
    interval: 1m
    input_series:
      - {series: 'mast_store_up', values: 1x179 stale _x59 1x20}
      - {series: 'mast_last_span_timestamp_seconds{service="shop"}', values: 0+60x179 stale _x59 10740x3 14640+60x16}
      - {series: 'mast_longest_run_silence_seconds{service="shop"}', values: 5x179 stale _x59 3660+60x3 5x16}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="MastServiceSilent", alertstate="firing"}[1d])
        eval_time: 260m
        exp_samples: []
      - expr: count_over_time(ALERTS{alertname="MastRunHanging", alertstate="firing"}[1d])
        eval_time: 260m
        exp_samples: []

  - name: Prometheus starts beside a collector that has counted for long
    interval: 1m
    input_series:
      # Minute 0 is long after the counters' creation.
      - {series: 'mast_mode_info{mode="3.1", mode_name="Premature termination"}', values: 1x30}
      - {series: 'mast_version_runs_total{service="shop", version="1"}', values: 1000+25x30}
      - {series: 'mast_version_runs_created{service="shop", version="1"}', values: -900000x30}
      - {series: 'mast_version_flagged_runs_total{service="shop", version="1"}', values: 900x30}
      - {series: 'mast_version_flagged_runs_created{service="shop", version="1"}', values: -900000x30}
      - {series: 'mast_version_mode_runs_total{service="shop", version="1", mode="3.1"}', values: 900x30}
      - {series: 'mast_version_mode_runs_created{service="shop", version="1", mode="3.1"}', values: -900000x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: MastBudgetBurnSlow, exp_alerts: []}
    promql_expr_test:
      - expr: service:mast_flagged_share:1h
        eval_time: 30m
        exp_samples: [{labels: 'service:mast_flagged_share:1h{service="shop"}', value: 0}]
