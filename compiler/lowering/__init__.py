"""The passes that rewrite a module into what a target has, and link the runtime routines that this takes."""
