"""The planner's part in rendering: which pages go to the browser, and answering what they ask for."""
