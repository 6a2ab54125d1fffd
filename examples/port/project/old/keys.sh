# Lists the keys of a file of KEY=VALUE lines, without its comments.
sed -n -e '/^#/d' -e 's/ *=.*//p'
