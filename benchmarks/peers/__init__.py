"""The same models without cpfit, each reduced on paper as far as it will go."""
