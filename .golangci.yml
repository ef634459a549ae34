version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    # Data flows one way; see docs/internals/architecture.md.
    depguard:
      rules:
        analyze:
          list-mode: lax
          files: ["**/analyze/**", "!$test"]
          deny:
            - pkg: hangdump/
              desc: analyze imports only snapshot, ranges and known
          allow:
            - hangdump/analyze
            - hangdump/collect/ranges
            - hangdump/collect/snapshot
            - hangdump/symbolize/known
        judge:
          files: ["**/analyze/internal/progress/**", "**/analyze/internal/job/**", "**/analyze/internal/waitfor/**"]
          deny:
            - pkg: hangdump/analyze/internal/verdict
              desc: whether a job is hung does not depend on what the rules found
        rules:
          files: ["**/analyze/internal/verdict/**"]
          deny:
            - pkg: hangdump/analyze/internal/explain
              desc: notes cannot change a verdict
            - pkg: hangdump/analyze/internal/advice
              desc: advice cannot change a verdict
        collect:
          files: ["**/collect/**", "!$test"]
          deny:
            - pkg: hangdump/analyze
              desc: collecting does not judge
        lines:
          list-mode: lax
          files: ["**/collect/internal/scan/**", "**/collect/internal/rankname/**", "**/collect/internal/errorline/**", "**/collect/internal/secrets/**", "!$test"]
          deny:
            - pkg: hangdump/
              desc: these judge one line or name, and know no format and no file
          allow:
            - hangdump/collect/internal/rankname
            - hangdump/collect/internal/scan
            - hangdump/collect/ranges
            - hangdump/collect/snapshot
        text:
          list-mode: lax
          files: ["**/collect/internal/text/**", "!$test"]
          deny:
            - pkg: hangdump/
              desc: text parses streams, and neither finds files nor reads processes
          allow:
            - hangdump/collect/internal/errorline
            - hangdump/collect/internal/rankname
            - hangdump/collect/internal/scan
            - hangdump/collect/internal/secrets
            - hangdump/collect/ranges
            - hangdump/collect/snapshot
            - hangdump/symbolize
        logs:
          list-mode: lax
          files: ["**/collect/internal/logs/**", "!$test"]
          deny:
            - pkg: hangdump/
              desc: logs is called by agents and by dump, and knows neither
          allow:
            - hangdump/collect/internal/bounded
            - hangdump/collect/internal/errorline
            - hangdump/collect/internal/procfs
            - hangdump/collect/internal/rankname
            - hangdump/collect/internal/scan
            - hangdump/collect/internal/secrets
            - hangdump/collect/internal/text
            - hangdump/collect/ranges
            - hangdump/collect/snapshot
        exefit:
          list-mode: lax
          files: ["**/collect/internal/exefit/**", "!$test"]
          deny:
            - pkg: hangdump/
              desc: exefit works on a snapshot and an executable alone
          allow:
            - hangdump/collect/internal/text
            - hangdump/collect/internal/unwind
            - hangdump/collect/snapshot
            - hangdump/symbolize
        symbolize:
          list-mode: lax
          files: ["**/symbolize/**", "!$test"]
          deny:
            - pkg: hangdump/
              desc: symbolize knows nothing of jobs
          allow:
            - hangdump/collect/snapshot
            - hangdump/symbolize
        known:
          list-mode: lax
          files: ["**/symbolize/known/**", "!$test"]
          deny:
            - pkg: hangdump/
              desc: known is tables, and imports only the model
          allow:
            - hangdump/collect/snapshot
        plumbing:
          list-mode: lax
          files: ["**/collect/internal/bounded/**", "**/collect/internal/memo/**", "!$test"]
          deny:
            - pkg: hangdump/
              desc: bounded and memo know nothing of the project
        unwind:
          list-mode: lax
          files: ["**/collect/internal/unwind/**", "!$test"]
          deny:
            - pkg: hangdump/
              desc: unwind takes registers and memory from anywhere
          allow:
            - hangdump/collect/internal/memo
            - hangdump/collect/snapshot
            - hangdump/symbolize$
        inspect:
          list-mode: lax
          files: ["**/collect/internal/inspect/**", "!$test"]
          deny:
            - pkg: hangdump/
              desc: inspect serves cores too, so it gets all of a process from its caller
          allow:
            - hangdump/collect/internal/inspect
            - hangdump/collect/internal/memo
            - hangdump/collect/internal/recorder
            - hangdump/collect/internal/unwind
            - hangdump/collect/ranges
            - hangdump/collect/snapshot
            - hangdump/symbolize
        procfs:
          list-mode: lax
          files: ["**/collect/internal/procfs/**", "!$test"]
          deny:
            - pkg: hangdump/
              desc: procfs reads /proc, and knows nothing of ranks
          allow:
            - hangdump/collect/internal/bounded
            - hangdump/collect/internal/environ
            - hangdump/collect/internal/unwind
            - hangdump/collect/snapshot
        below-the-agent:
          files: ["**/collect/internal/**", "!$test"]
          deny:
            - pkg: hangdump/collect/internal/agent
              desc: the agent calls the other packages, and only collect calls the agent
        offsets:
          files: ["**/collect/internal/agent/**", "**/collect/internal/core/**", "!$test"]
          deny:
            - pkg: hangdump/collect/internal/inspect/mpi
              desc: live ranks and cores both go through inspect, so that each gets every reader
        everywhere:
          deny:
            - pkg: github.com/go-delve/delve/pkg/proc
              desc: delve's attach leaves a breakpoint in the process, which can kill it
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
