package ownership

import (
	"context"
	"log/slog"

	"flowd.dev/flowd/engine/internal/kube"
)

// Log writes a line about this run, with secrets masked. The details are pairs of name and text.
func (s *Session) Log(level slog.Level, message string, details ...string) {
	ctx := context.Background()
	if !s.config.Log.Enabled(ctx, level) {
		return
	}
	attrs := make([]slog.Attr, 0, 1+len(details)/2)
	if s.run.Key != (kube.Key{}) {
		attrs = append(attrs, slog.String("subject", s.run.Key.String()))
	}
	if s.run.Timer != "" {
		attrs = append(attrs, slog.String("timer", s.Mask(s.run.Timer)))
	}
	for i := 0; i+1 < len(details); i += 2 {
		if details[i+1] != "" {
			attrs = append(attrs, slog.String(details[i], s.run.Secrets.Mask(details[i+1])))
		}
	}
	s.config.Log.LogAttrs(ctx, level, message, attrs...)
}

// Mask hides the text that the run has seen in Secrets.
func (s *Session) Mask(text string) string { return s.run.Secrets.Mask(text) }

// note is told of each write that the server accepts.
func (s *Session) note(did string, key kube.Key) {
	s.writes++
	s.Log(slog.LevelInfo, did, "object", key.String())
}
