image: {repository: localhost/flowd}
allowedHosts: ["10.96.0.80:80"]
workflows:
  cnsbench:
    enabled: true
    params:
      collector: http://10.96.0.80/cgi-bin/log
      reportSeconds: 60
      utilityImage: localhost/tools:test
      scaleImage: localhost/tools:test
