"""Who may do what: tokens, the login page, and the defences against other sites."""
