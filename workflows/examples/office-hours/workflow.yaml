# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: office-hours
spec:
  description: Scales workloads to zero outside office hours, and back to their former count.
  params:
    timeZone: {default: Europe/Berlin, description: An IANA name.}
    opens: {default: "08:00", description: When the day begins.}
    closes: {default: "19:00", description: "When it ends. If this is no later than opens, it is on the next day."}
    days: {default: [Monday, Tuesday, Wednesday, Thursday, Friday], description: The working days.}
  functions:
    at(day, clock, zone): ${{ date(day + " " + clock, "2006-01-02 15:04", zone) }}
  triggers:
    - watch: {apiVersion: apps/v1, kind: Deployment, selector: example.com/office-hours=true}
    - watch: {apiVersion: apps/v1, kind: StatefulSet, selector: example.com/office-hours=true}
  steps:
    - let:
        zone: ${{ params.timeZone }}
        today: ${{ now().In(zone).Format("2006-01-02") }}
        opens: ${{ at(today, params.opens, zone) }}
        closes: ${{ at(today, params.closes, zone) }}
        midnight: ${{ at(date(today).Add("1d").Format("2006-01-02"), "00:00", zone) }}
        # Each reached() that is still false wakes the run at its time.
        begun: ${{ !reached(midnight) && date(today).Weekday() in params.days && reached(opens) }}
        overnight: ${{ closes <= opens && date(today).Add("-1d").Weekday() in params.days && !reached(closes) }}
        open: ${{ overnight || begun && (closes <= opens || !reached(closes)) }}
    - if: ${{ any(params.days, {not (# matches "^(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day$")}) }}
      uses: fail
      with: {reason: BadDays, message: The param days takes names such as Monday.}
    - if: ${{ !open && self.spec.persistentVolumeClaimRetentionPolicy.whenScaled == "Delete" }}
      uses: fail
      with: {reason: WouldLoseData, message: Scaling this StatefulSet down would delete its volumes.}
    # One write saves the count and lowers it, so no crash can part the two. A saved count is never
    # overwritten, and whoever scales up at night is left to work.
    - if: ${{ !open && self.spec.replicas > 0 && "example.com/replicas" not in self.metadata.annotations }}
      uses: patch-object
      with:
        mergePatch:
          metadata:
            annotations:
              example.com/replicas: ${{ string(self.spec.replicas) }}
          spec: {replicas: 0}
    - if: ${{ open }}
      steps: &restore
        - if: ${{ "example.com/replicas" in self.metadata.annotations }}
          uses: patch-object
          with:
            mergePatch:
              metadata:
                annotations:
                  example.com/replicas: ${{ null }}
              spec:
                replicas: ${{ max(self.spec.replicas, int(self.metadata.annotations["example.com/replicas"])) }}
  teardown:
    - if: ${{ self.metadata.deletionTimestamp == nil }}
      steps: *restore
