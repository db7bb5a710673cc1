# Runs the events of iRules for the stand-in, which carries out F5's commands.
# A message is a line of words, each in hex after an x. The stand-in sends one of
#   open CONNECTION RULE     fire CONNECTION EVENT     close CONNECTION
# and gets "call COMMAND ARGUMENT...", which it answers with "ok RESULT" or "error MESSAGE", and at last "ok" or "error MESSAGE".

# A rule sees only these commands, which a device's Tcl 8.4 has too. So text that turned into code is an error.
set allowed {append binary break concat continue eval expr for foreach if incr lappend lindex list regsub return set split string switch while}
set provided {
  b64decode class pool sha256 tcl::mathfunc::rand
  HTTP::header HTTP::host HTTP::method HTTP::path HTTP::respond HTTP::uri IP::client_addr
}

proc send {args} {
  puts [lmap word $args { string cat x [binary encode hex $word] }]
  flush stdout
}

proc receive {} {
  if {[gets stdin line] < 0} exit
  lmap word $line { binary decode hex [string range $word 1 end] }
}

proc call {args} {
  send call {*}$args
  lassign [receive] code result
  return -code $code $result
}

proc remember {connection event body} { dict set ::events $connection $event $body }

proc do-open {connection rule} {
  interp create -safe $connection
  foreach command [interp eval $connection {info commands}] {
    if {$command ni $::allowed} { interp hide $connection $command }
  }
  foreach command $::provided { interp alias $connection $command {} call $command }
  interp alias $connection when {} remember $connection
  interp eval $connection $rule
}

proc do-fire {connection event} {
  if {[dict exists $::events $connection $event] && [catch {interp eval $connection [dict get $::events $connection $event]} message] == 1} {
    error $message
  }
}

proc do-close {connection} {
  interp delete $connection
  dict unset ::events $connection
}

set events {}
while 1 {
  set arguments [lassign [receive] verb]
  if {[catch {do-$verb {*}$arguments} message]} { send error $message } else { send ok }
}
