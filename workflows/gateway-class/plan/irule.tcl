{{- /* The iRule of one port, as a Go template, in a device's Tcl 8.4. Routes are in its data group: see records.yaml and orders.yaml. */ -}}
when HTTP_REQUEST {
  set folder /{{ .self.metadata.name }}/serviceMain
  set routes $folder/{{ .group }}
  set scheme {{ .scheme }}
  set port {{ .port }}
  set host [string tolower [regsub {:[0-9]*$} [HTTP::host] ""]]
  set path [HTTP::path]
  set query [regsub {^[^?]*} [HTTP::uri] ""]
  set parameters "&[string range $query 1 end]&"
  set edits [list]

  HTTP::header remove X-Forwarded-Proto
  HTTP::header insert X-Forwarded-Proto $scheme
  HTTP::header insert X-Forwarded-For [lindex [split [IP::client_addr] %] 0]

  # The hostnames that cover the host, from the narrowest. None is longer than 253 characters.
  set suffix [string range $host end-253 end]
  set hostnames [list $suffix]
  while { [set dot [string first . $suffix 1]] > 0 } {
    set suffix [string range $suffix $dot end]
    lappend hostnames *$suffix
  }
  lappend hostnames *

  foreach listener $hostnames {
    binary scan [sha256 $listener] H32 key
    if { [class lookup $key $routes] ne "" } { break }
  }

  # Where a route may be, in order of precedence.
  set places [list]
  foreach hostname $hostnames {
    binary scan [sha256 "$listener $hostname"] H32 key
    set longest [class lookup $key $routes]
    if { $longest eq "" } { continue }
    lappend places "$listener $hostname Exact" $path
    set prefix [string range $path/ 0 $longest]
    while { [set slash [string last / $prefix]] >= 0 } {
      set prefix [string range $prefix 0 [expr { $slash - 1 }]]
      lappend places "$listener $hostname PathPrefix" $prefix
    }
  }

  foreach {place matched} $places {
    binary scan [sha256 "$place $matched"] H32 key
    for { set n 0 } { [set orders [class lookup $key.$n $routes]] ne "" } { incr n } {
      set passing 0
      foreach {verb a b} [split $orders ,] {
        if { $verb eq "share" } { set passing [expr { [incr drawn -$a] >= 0 }] }
        if { $passing } { continue }
        switch -- $verb {
          method { if { [HTTP::method] ne [b64decode $a] } { break } }
          header { if { [HTTP::header value [b64decode $a]] ne [b64decode $b] } { break } }
          query {
            set name "&[b64decode $a]="
            set first [string first $name $parameters]
            if { $first < 0 || $first != [string first "$name[b64decode $b]&" $parameters] } { break }
          }
          request-remove { HTTP::header remove [b64decode $a] }
          request-insert { HTTP::header insert [b64decode $a] [b64decode $b] }
          response-remove { lappend edits remove [b64decode $a] "" }
          response-insert { lappend edits insert [b64decode $a] [b64decode $b] }
          path {
            set path [b64decode $a]
            HTTP::uri $path$query
          }
          prefix {
            set path [string range $path [string length $matched] end]
            if { $a ne "" } { set path [b64decode $a]$path }
            if { $path eq "" } { set path / }
            HTTP::uri $path$query
          }
          scheme {
            set scheme [b64decode $a]
            set port [expr { $scheme eq "https" ? 443 : 80 }]
          }
          host { set host [b64decode $a] }
          redirect {
            if { $b ne "" } { set port $b }
            if { $port != ($scheme eq "https" ? 443 : 80) } { append host :$port }
            set response [list HTTP::respond $a Location "${scheme}://$host$path$query"]
            foreach {edit name value} $edits {
              if { $edit eq "insert" } { lappend response $name $value }
            }
            # Each item of a list stays one word.
            eval $response
            return
          }
          draw { set drawn [expr { int(rand() * $a) }] }
          pool {
            pool $folder/$a
            return
          }
          answer {
            HTTP::respond $a
            return
          }
        }
      }
    }
  }
  HTTP::respond 404
}
when HTTP_RESPONSE {
  foreach {edit name value} $edits {
    if { $edit eq "insert" } { HTTP::header insert $name $value } else { HTTP::header remove $name }
  }
}
