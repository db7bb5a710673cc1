package schema

// An API is a kind of the workflow's own. It has the fields of the schema of a ResourceGraphDefinition in kro.
type API struct {
	Origin
	APIVersion string       `json:"apiVersion" required:"true" doc:"Group and version of the kind, such as example.com/v1. With group, only the version."`
	Group      string       `json:"group" doc:"The group, if apiVersion has none. The default is kro.run."`
	Kind       string       `json:"kind" required:"true" doc:"Name of the kind, such as WebApp."`
	Plural     string       `json:"plural" doc:"Its plural in lower case, if that is not the usual one."`
	Scope      string       `json:"scope" enum:"Namespaced,Cluster" doc:"Whether its objects are in namespaces, which is the default."`
	ShortNames []string     `json:"shortNames" doc:"Other names for kubectl."`
	Categories []string     `json:"categories" doc:"Groups of kinds that kubectl lists together."`
	Metadata   *APIMetadata `json:"metadata" doc:"Labels and annotations of the CRD."`
	Name       *Node        `json:"name" doc:"Rules for the names of its objects, as in: string | maxLength=63."`
	Types      *Node        `json:"types" doc:"Types by name, for spec and status to use."`
	Spec       *Node        `json:"spec" doc:"Its fields, each as TYPE | MARKERS or as a map of fields."`
	Status     *Node        `json:"status" doc:"Its status fields, each as a value that flowd keeps up, or as a type for set-status to fill."`
	Columns    []Column     `json:"additionalPrinterColumns" doc:"What kubectl get shows, in place of Ready, the status fields and Age."`
}

// APIMetadata goes on the CRD of an [API].
type APIMetadata struct {
	Origin
	Labels      map[string]string `json:"labels" doc:"Labels of the CRD."`
	Annotations map[string]string `json:"annotations" doc:"Annotations of the CRD."`
}

// A Column is one that kubectl get shows.
type Column struct {
	Origin
	Name        string `json:"name" required:"true" doc:"Its heading."`
	Type        string `json:"type" required:"true" enum:"string,integer,number,boolean,date" doc:"Type of its values."`
	JSONPath    string `json:"jsonPath" required:"true" doc:"The field that it shows, such as .status.url."`
	Description string `json:"description" doc:"What it means."`
	Format      string `json:"format" enum:"int32,int64,float,double,byte,date,date-time,password" doc:"An OpenAPI format."`
	Priority    *Node  `json:"priority" doc:"Above 0, it is shown only with -o wide."`
}
