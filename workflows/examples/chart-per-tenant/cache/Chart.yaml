apiVersion: v2
name: cache
description: One Valkey server with a password.
version: 1.0.0
appVersion: "8"
