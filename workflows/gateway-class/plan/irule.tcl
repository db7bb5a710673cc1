{{- /* The iRule of one port, as a Go template. Text from a Gateway or route must go through "text", and nowhere else. */}}

{{- define "text" }}[b64decode "{{ b64enc . }}"]{{ end }}

{{- define "host" }}
  {{- if eq . "*" }}1
  {{- else if hasPrefix "*" . }}[string range $host end-{{ sub (len .) 2 }} end] eq {{ template "text" (trimPrefix "*" .) }}
  {{- else }}$host eq {{ template "text" . }}
  {{- end }}
{{- end }}

{{- define "match" }}
  {{- if .exact }}$path eq {{ template "text" .path }}
  {{- else if .path }}[string first {{ template "text" (print .path "/") }} "$path/"] == 0
  {{- else }}1
  {{- end }}
  {{- with .method }} && [HTTP::method] eq {{ template "text" . }}{{ end }}
  {{- range .headers }} && [HTTP::header value {{ template "text" .name }}] eq {{ template "text" .value }}{{ end }}
  {{- range .query }} && [URI::query [HTTP::uri] {{ template "text" .name }}] eq {{ template "text" .value }}{{ end }}
{{- end }}

{{- /* To set a header is to remove it and then insert it. */}}
{{- define "removed" }}
  {{- range .remove }} {{ template "text" . }}{{ end }}
  {{- range .set }} {{ template "text" .name }}{{ end }}
{{- end }}

{{- define "inserted" }}
  {{- range .set }} {{ template "text" .name }} {{ template "text" .value }}{{ end }}
  {{- range .add }} {{ template "text" .name }} {{ template "text" .value }}{{ end }}
{{- end -}}

when HTTP_REQUEST {
  set host [string tolower [regsub {:[0-9]*$} [HTTP::host] ""]]
  set path [HTTP::path]
  set removed [list]
  set inserted [list]
{{- range .listeners }}
  if { {{ template "host" .hostname }} } {
  {{- range .hosts }}
    if { {{ template "host" .hostname }} } {
    {{- range .candidates }}
      # {{ .action.source }}
      if { {{ template "match" .match }} } {
      {{- with $action := .action }}
        {{- with .redirect }}
          {{- $scheme := .scheme | default $.scheme }}
          {{- $usual := eq $scheme "https" | ternary 443 80 }}
          {{- $port := .port | default (empty .scheme | ternary $.port $usual) }}
        set location {{ template "text" (print $scheme "://") }}
        append location {{ with .hostname }}{{ template "text" . }}{{ else }}$host{{ end }}{{ if ne $port $usual }} :{{ $port }}{{ end }}
        append location {{ with .path }}{{ template "text" (print "/" (trimPrefix "/" (.replaceFullPath | default ""))) }} [regsub {^[^?]*} [HTTP::uri] ""]{{ else }}[HTTP::uri]{{ end }}
        HTTP::respond {{ .statusCode | default 302 }} Location $location{{ with $action.response }}{{ template "inserted" . }}{{ end }}
        {{- else }}
          {{- with .request }}
        foreach name [list{{ template "removed" . }}] { HTTP::header remove $name }
        foreach {name value} [list{{ template "inserted" . }}] { HTTP::header insert $name $value }
          {{- end }}
          {{- with .response }}
        set removed [list{{ template "removed" . }}]
        set inserted [list{{ template "inserted" . }}]
          {{- end }}
          {{- if not .weight }}
        HTTP::respond 500
          {{- else if eq (len .backends) 1 }}
        {{ with index .backends 0 }}{{ with .status }}HTTP::respond {{ . }}{{ else }}pool /{{ $.self.metadata.name }}/serviceMain/{{ .pool }}{{ end }}{{ end }}
          {{- else }}
        set n [expr { int(rand() * {{ .weight }}) }]
            {{- range .backends }}{{ if .weight }}
        if { [incr n -{{ .weight }}] < 0 } { {{ with .status }}HTTP::respond {{ . }}{{ else }}pool /{{ $.self.metadata.name }}/serviceMain/{{ .pool }}{{ end }}; return }
            {{- end }}{{ end }}
          {{- end }}
        {{- end }}
      {{- end }}
        return
      }
    {{- end }}
    }
  {{- end }}
    HTTP::respond 404
    return
  }
{{- end }}
  HTTP::respond 404
}
when HTTP_RESPONSE {
  foreach name $removed { HTTP::header remove $name }
  foreach {name value} $inserted { HTTP::header insert $name $value }
}
