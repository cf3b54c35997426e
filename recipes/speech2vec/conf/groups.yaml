# The defaults: group by sound, then skip-gram over the groups.
route: groups
