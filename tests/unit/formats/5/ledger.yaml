# The usage metric's checkpoint, in format version 5. Never edit this file.
apiVersion: v1
binaryData:
  ledger.json.gz: H4sIAJz9OGsA/12MvQ7CIBhF3+XOYIBWoTyFixPp0JTPhgSx5Wdq+u7WwcXxnpxzd0TyC2VYSD0YM2ihTC97MLRUQ4T94atiqO86xQLrHJRQmgsJ5lCpVN7dZv/0pM5w8q+QvgeFMt8aNTrHvzSvDSPr5EWMI8OytnKn/Eihwu7H8QHK75LilwAAAA==
kind: ConfigMap
metadata:
  creationTimestamp: '2027-01-02T13:37:08Z'
  name: appwrapper-usage
  namespace: appwrapper-system
  resourceVersion: '497'
  uid: e39e5695-6ae6-47fe-9f55-363edeaa26ea
