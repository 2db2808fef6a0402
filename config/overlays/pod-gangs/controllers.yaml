- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --controllers=appwrapper,orphans,nodes,pod-gangs
