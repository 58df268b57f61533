"""Models, agents, plans and fits as tables and figures. Each imports its own when it is shown."""
